from .measures import functional_coherence as functional_coherence
from .measures import match_score as match_score
from .measures import module_recovery as module_recovery
from .membership import ModuleMembership as ModuleMembership
from .planted import make_planted as make_planted
from .scoc import SCoC as SCoC
from .seeded import MRCoC as MRCoC
from .seeded import RandomSCoC as RandomSCoC
