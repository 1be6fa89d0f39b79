"""A setting that is misspelt has no effect, so the user is told."""

import pytest

from stepfold.nodes.loading.workflow_file import read_workflow
from support import chain, node


def notice_of(**settings):
    return read_workflow(chain(node("A"), settings=settings), "test").notice


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("maxConcurrent", "maxConcurrentRuns"),
        ("maxConcurrency", "maxConcurrentRuns"),
        ("maxparallel", "maxParallel"),
        ("MAX_PARALLEL", "maxParallel"),
        ("timeZone", "timezone"),
        ("timeout", "executionTimeout"),
    ],
)
def test_a_note_names_the_setting_that_was_meant(given, meant):
    assert notice_of(**{given: 2}) == (
        f"the setting {given!r} is unknown, and has no effect. The right name may be {meant!r}"
    )


def test_n8ns_own_settings_get_no_note_and_any_other_does():
    assert notice_of(timezone="UTC", availableInMCP=False, missedTicks="skip") is None
    assert notice_of(colour="red") == "the setting 'colour' is unknown, and has no effect"
