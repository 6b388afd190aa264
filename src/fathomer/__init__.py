"""3D perception inside the body and under water."""

from typing import TYPE_CHECKING

from fathomer.core.lazy import lazy_names

if TYPE_CHECKING:
    from fathomer import depth as depth
    from fathomer import sonar as sonar
    from fathomer.core.errors import FathomerError as FathomerError
    from fathomer.core.errors import InputError as InputError
    from fathomer.demo import run_demo as run_demo
    from fathomer.depth.prediction.model import load_depth as load_depth
    from fathomer.models import export as export
    from fathomer.models import info as info
    from fathomer.sonar.matcher import load_matcher as load_matcher

__version__ = "0.1.0"
__getattr__ = lazy_names(
    __name__,
    {
        "load_depth": ".depth.prediction.model",
        "load_matcher": ".sonar.matcher",
        "info": ".models",
        "export": ".models",
        "run_demo": ".demo",
        "InputError": ".core.errors",
        "FathomerError": ".core.errors",
        "depth": ".depth",
        "sonar": ".sonar",
    },
)
