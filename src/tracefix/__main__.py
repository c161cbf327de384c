from tracefix.cli.main import run

run()
