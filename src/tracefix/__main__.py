from tracefix.cli.main import main

main(prog_name="tracefix")
