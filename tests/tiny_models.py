"""Tiny random models with a small byte-level vocabulary. They need no download."""

import json
from functools import cache

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from xentgym.envs.xent.stories import PACK

VOCABULARY = 600
CONTEXT = 768

_SMALL = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 64,
    "max_position_embeddings": CONTEXT,
    "initializer_range": 0.2,
}
_GROUPED = {**_SMALL, "num_key_value_heads": 2, "head_dim": 8}
ARCHITECTURES = {
    "gpt2": _SMALL,
    "llama": {**_GROUPED, "attention_dropout": 0.3, "vocab_size": VOCABULARY + 8},
    "mistral": {**_GROUPED, "sliding_window": 24},
    "gemma2": {**_GROUPED, "sliding_window": 24, "final_logit_softcapping": 2.0},
    "granite": {**_GROUPED, "logits_scaling": 3.0},
    "phi": _SMALL,  # its output layer has a bias
    "opt": {**_SMALL, "ffn_dim": 64, "word_embed_proj_dim": 16, "init_std": 0.2},
    "bloom": {"hidden_size": 32, "n_layer": 2, "n_head": 4, "initializer_range": 0.2},
    "lfm2": {**_GROUPED, "layer_types": ["conv", "full_attention"]},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2, "state_size": 4},
}
_CHAT = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|endoftext|>{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)


@cache
def _vocabulary():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY,
        special_tokens=["<|endoftext|>", "<|start|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator((json.loads(row)["text"] for row in PACK.read_text().splitlines()), trainer)
    return tokenizer


@cache
def save(root, architecture):
    """Llama is the chat model. Padding is the end token, as in many real models."""
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=_vocabulary(), eos_token="<|endoftext|>", pad_token="<|endoftext|>"
    )
    tokenizer.chat_template = _CHAT if architecture == "llama" else None
    ids = {"vocab_size": VOCABULARY, "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0}
    config = AutoConfig.for_model(architecture, **ids | ARCHITECTURES.get(architecture, _SMALL))
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = AutoModelForCausalLM.from_config(config)
        if (bias := model.get_output_embeddings().bias) is not None:
            torch.nn.init.normal_(bias)
    model.generation_config.update(do_sample=True, top_k=1, temperature=0.01)  # which must be ignored
    model.save_pretrained(root / architecture)
    tokenizer.save_pretrained(root / architecture)
    return str(root / architecture)
