from feedgate.cli.main import main

main()
