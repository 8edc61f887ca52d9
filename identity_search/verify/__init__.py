"""Every layer of evidence: the oracles that give a slow side its values, the comparison of values, and the proof."""
