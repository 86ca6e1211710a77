"""One file for each subject of the `captioner` command. Each imports torch only once it runs."""
