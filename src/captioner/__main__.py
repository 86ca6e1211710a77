"""Lets `torchrun -m captioner train …` start the command."""

from captioner.cli import main

main()
