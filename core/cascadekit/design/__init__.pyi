from .constraints import Linear as Linear
from .constraints import mixture as mixture
from .feedback import FeedbackLoop as FeedbackLoop
from .surface.anova import SurfaceSummary as SurfaceSummary
from .surface.quadratic import QuadraticSurface as QuadraticSurface
