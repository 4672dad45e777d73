"""What every room of the tools may use: folders, the terminal, words, processes and estimates."""
