from vecbed.cli.commands import main

main()
