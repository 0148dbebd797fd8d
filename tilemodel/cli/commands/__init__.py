"""One module per subcommand, each with EXAMPLE, add_arguments(parser) and run(args)."""
