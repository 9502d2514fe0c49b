from pavesearch.cli import main

main()
