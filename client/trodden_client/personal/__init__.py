"""What is learned about one person, on their device. The main job needs none of it."""
