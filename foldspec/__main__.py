from foldspec.commands.main import main

main()
