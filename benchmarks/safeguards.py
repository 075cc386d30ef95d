"""The default method's safeguards, and how to remove each. The ablation and the tests share this table."""

import math
from contextlib import ExitStack, contextmanager
from unittest import mock

import clusterbcs as cb
from clusterbcs.methods.auto.sites import Caution

# Each safeguard, by the name in the package that turns it off and the value that does so.
SAFEGUARDS = {
    "the check on pooling": ("methods.auto.check._UNDERSTATED", math.inf),
    "giving up slow pooling": ("methods.auto.propagation._is_creeping", lambda count: False),
    "widening a surprised cavity": ("methods.auto.sites._INFLATION", 0.0),
    "local cavity variances": ("gaussian.measured._MOST_LOCAL", 0.0),
    "the measured step's least noise": ("gaussian.measured.MeasuredStep.least_noise", 0.0),
    "the cautious retry": ("methods.auto.search._CAUTIOUS", Caution(2.0, 0.0)),
    "the damped retry": ("methods.auto.search._DAMPED", 1.0),
    "slowing down": ("methods.auto.propagation._SLOWING", 1.0),
    "slowing on overshoot": ("methods.auto.sites._overshoot", lambda misfit: 1.0),
    "making the mean explain y": ("methods.auto.sites._MISFIT", math.inf),
    "wider sites for sure atoms": ("methods.auto.sites.AMPLE", math.inf),
    "the calm tolerance": ("methods.auto.propagation._CALM", 0.003),
    "dropping a poor warm start": ("methods.auto.propagation._BEHIND", math.inf),
    "the hidden degrees of freedom": ("methods.auto.sites._optimism", lambda hidden: 1.0),
    "Student's widening": ("methods.auto.sites._student_widening", lambda freedom: 1.0),
    "noise that a fit can hide": ("methods.auto.sites.FEWEST_SPARE", 0),
    "noise from the quietest lines": ("methods.auto.noise.white._LINES", math.inf),
    "noise for a faint scene": ("methods.auto.noise.white._UNEXPLAINED", 0.0),
    "discounting a vague winner": ("methods.auto.weighing.LUCK", 0.0),
    "no restarts without evidence": ("methods.auto.candidates.VAGUE", 0.0),
    "choosing the units": ("methods.auto.units._CONVINCING", math.inf),
    "real unknowns": ("methods.auto.real._OFF_AXIS", 0.0),
    "counting rows once": ("model.problem.independent_rows", lambda sensing, y: (sensing, y, 0.0, None)),
    "components of alike snapshots": ("methods.auto.components._ALIKE", 0.0),
    "a line shape": ("methods.auto.envelope._UNEVEN", math.inf),
    "noise models": ("methods.auto.noise.symptoms.WORTH", math.inf),
    "rails": ("methods.auto.robust.find_rails", lambda y: None),
    "resizing after a gross fault": ("methods.auto.robust._SHRUNK", 0.0),
    "keeping strong signal": ("methods.auto.robust.CLEAR", math.inf),
    "no correlated prior among alike columns": ("methods.auto.clues.Clues.has_alike_errors", False),
}


@contextmanager
def without(*removed):
    """The default method, less the candidates or safeguards of these names."""
    priors = [name for name in cb.Auto.PRIORS if name not in removed]
    with ExitStack() as stack:
        for target, value in (SAFEGUARDS[name] for name in removed if name in SAFEGUARDS):
            stack.enter_context(mock.patch(f"clusterbcs.{target}", value))
        yield cb.Auto(priors=priors if len(priors) < len(cb.Auto.PRIORS) else None)
