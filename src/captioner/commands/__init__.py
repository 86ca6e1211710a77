"""The subcommands of `captioner`. Each imports torch only once it runs."""
