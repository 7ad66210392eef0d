"""Ways to look at a run. Each reads the journal and nothing else, so it works for every kind of task."""

from aide_tree.views.data import summary
from aide_tree.views.folder import Folder, write_views
from aide_tree.views.progress import Progress
from aide_tree.views.terminal import print_ending, show

__all__ = ["Folder", "Progress", "print_ending", "show", "summary", "write_views"]
