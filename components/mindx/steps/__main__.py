"""The command that a container runs. Its last line says how the step ended."""

import logging
import sys
import traceback

from mindx.errors import InputError, StepFailedError, UnreachableError
from mindx.steps.execute import execute
from mindx.steps.spec import BAD_INPUT, EXIT_STATUS, FAILED, MLFLOW_PAGE, RULE_FAILED, UNREACHABLE
from mindx.steps.stopping import exit_on_sigterm


def main() -> int:
    exit_on_sigterm()
    logging.basicConfig(format="Warning: %(message)s")
    try:
        outcome = execute(sys.argv[1:])
    except InputError as error:
        return _report_failure(BAD_INPUT, str(error))
    except UnreachableError as error:
        return _report_failure(UNREACHABLE, str(error))
    except StepFailedError as error:
        if error.__cause__:
            traceback.print_tb(error.__cause__.__traceback__)
        return _report_failure(FAILED, str(error))
    except Exception as error:  # Python would exit with 1, which means that a rule failed.
        traceback.print_tb(error.__traceback__)
        return _report_failure(FAILED, type(error).__name__)
    if outcome.mlflow_page:
        print(MLFLOW_PAGE + outcome.mlflow_page)
    if outcome.failures:
        return _report_failure(RULE_FAILED, " ".join(outcome.failures))
    print("reused" if outcome.reused else "done")
    return 0


def _report_failure(status: int, message: str) -> int:
    print(f"{EXIT_STATUS}{status}", f"Error: {message}", sep="\n", file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main())
