from foldspec.cli import main

main()
