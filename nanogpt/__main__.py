from nanogpt.cli.commands import main

main()
