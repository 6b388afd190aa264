"""The table of layouts."""

from collections.abc import Callable

from fathomer.core.errors import InputError
from fathomer.depth.data.layouts import da_vinci, kitti, middlebury, plain, ros_bag, scared, serv_ct
from fathomer.depth.data.take import Request, Take
from fathomer.io.bags import is_bag

# Each gives the takes under a path, or none if the path is not in its layout. The first that finds any is used.
LAYOUTS: list[Callable[[Request], list[Take]]] = [
    ros_bag.takes,
    scared.takes,
    serv_ct.takes,
    middlebury.takes,
    kitti.takes,
    da_vinci.takes,
]


def find_takes(request: Request) -> list[Take]:
    """All the footage under a path. Of a data set with a split, the part for this purpose."""
    if request.topics and not is_bag(request.path):
        raise InputError("--topic", f"it has no effect, since {request.path} is not a ROS bag", "Leave it out")
    for layout in LAYOUTS:
        if takes := layout(request):
            return takes
    return [plain.take(request.path)]
