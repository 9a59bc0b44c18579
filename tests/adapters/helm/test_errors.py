import pytest

from adapters.helm.errors import MAX_MESSAGE, from_output


def test_a_message_loses_log_lines_paths_and_credentials():
    output = "level=WARN msg=noise\nError: /dev/fd/10 and /dev/fd/1 refuse hunter2\x1b\n"
    error = from_output(output, {"/dev/fd/1": "values", "/dev/fd/10": "chart"}, ["hunter2"])
    assert str(error).strip() == "chart and values refuse ********"


def test_a_long_message_keeps_its_start_and_its_cause():
    message = str(from_output(f"Error: start {'x' * 100_000} cause", {}, []))
    assert (message[:5], message[-5:], len(message)) == ("start", "cause", MAX_MESSAGE)


@pytest.mark.parametrize(
    ("rest", "permanent"),
    [
        ("", False),
        ("\ncontext deadline exceeded", True),
        ("\nresource Job/shop/seed not ready. status: Failed, message: Job Failed.", True),
    ],
)
def test_an_unknown_status_is_an_outage_only_if_nothing_else_ended_the_wait(rest, permanent):
    output = f"Error: resource Job/shop/migrate not ready. status: Unknown, message: {rest}"
    assert from_output(output, {}, []).permanent is permanent
