from otelhooks.cli import main

main()
