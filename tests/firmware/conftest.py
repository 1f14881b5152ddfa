from firmware.fixtures import arc_firmware, classifier_firmware, start_board  # noqa: F401
