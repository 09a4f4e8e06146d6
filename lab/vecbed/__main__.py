from vecbed.cli import main

main()
