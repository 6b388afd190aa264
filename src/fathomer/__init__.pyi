from . import depth as depth
from . import sonar as sonar
from .core.errors import FathomerError as FathomerError
from .core.errors import InputError as InputError
from .demo import run_demo as run_demo
from .depth.inference.one_eye.model import load_depth as load_depth
from .depth.inference.two_eyes.model import load_stereo as load_stereo
from .io.ros_messages import message_pixels as message_pixels
from .sonar.matching.matcher import load_matcher as load_matcher
from .tasks import export as export
from .tasks import info as info

__version__: str
