"""What we change in the process, so that telemetry survives its forks, signals and exit."""
