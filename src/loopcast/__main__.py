from loopcast.cli import main

main()
