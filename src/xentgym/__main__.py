from xentgym.cli import main

main()
