"""What a node does with the events that its stacks carry. A board loads each when it needs it."""
