import sys
from pathlib import Path

from forgetd.errors import ForgetdError
from forgetd_worker.demo.walkthrough import run_demo, save_model
from forgetd_worker.weights.language_model import silence_libraries

if __name__ == "__main__":
    silence_libraries()
    try:
        (save_model if sys.argv[2] == "model" else run_demo)(Path(sys.argv[1]))
    except (ForgetdError, OSError) as error:
        sys.exit(f"forgetd: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
