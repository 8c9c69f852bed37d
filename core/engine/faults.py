"""The reply that carries a plugin's failure through the scheduler."""

import attrs

from reasonlab.core.api.faults import PluginFailure
from reasonlab.core.api.messages import Completion


@attrs.frozen
class FailedCall(Completion):
    """The reply to a request on which the backend raised or returned an invalid value."""

    failure: PluginFailure = attrs.field(kw_only=True)

    @classmethod
    def of(cls, failure: PluginFailure) -> "FailedCall":
        return cls(error=str(failure), failure=failure)
