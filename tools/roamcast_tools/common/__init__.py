"""What every room of the tools may use: folders, the terminal, child processes and estimates."""
