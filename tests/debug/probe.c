/* A call that no optimiser sees into. The checks stop here and look at every frame above. */
void probe(void) {}
