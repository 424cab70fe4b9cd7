from pagebandit.cli.main import main

main()
