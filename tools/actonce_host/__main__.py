from actonce_host.cli import main

main()
