from adapter._cli import main

main(prog_name="adapter")
