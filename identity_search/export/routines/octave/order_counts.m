function counts = order_counts(prefixes)
    counts = prefixes.counts;
end
