"""Small real tasks, shipped as `aide_tree.example_tasks`."""
