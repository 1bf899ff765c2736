"""What a recording says, as typed figures. Every command and page goes by these."""
