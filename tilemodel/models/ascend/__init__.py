"""What bounds a loop on an Ascend 950: an envelope to work by hand, and the compiler's own schedule."""

from tilemodel.models.ascend.envelope import AscendEnvelope, AscendSurvey, estimate_ascend_envelope, survey_ascend
from tilemodel.models.ascend.families import schedule_ascend_gemm, schedule_ascend_vector
from tilemodel.models.ascend.schedule import AscendSchedule

__all__ = [
    "AscendEnvelope",
    "AscendSchedule",
    "AscendSurvey",
    "estimate_ascend_envelope",
    "schedule_ascend_gemm",
    "schedule_ascend_vector",
    "survey_ascend",
]
