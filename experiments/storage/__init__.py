"""Records, enrolment, and the BIDS tables written from them."""
