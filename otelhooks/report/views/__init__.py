"""The figures of a recording, as typed values. Every command and page is built on these."""
