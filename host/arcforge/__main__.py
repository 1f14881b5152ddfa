from arcforge.cli.app import main

main()
