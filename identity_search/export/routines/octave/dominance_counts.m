function counts = dominance_counts(halvings)
    counts = halvings.counts;
end
