"""What the contract suites run on: a runner of programs, a scripted model and an OTLP receiver.

None of it is public, and none of it needs pytest.
"""
