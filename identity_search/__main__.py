from identity_search.cli.main import main

main()
