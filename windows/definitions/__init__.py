"""Reading and checking the files that define triggers and pipelines. Start at `project.read_project`."""
