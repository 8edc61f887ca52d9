function counts = group_counts(groups)
    counts = group_sums(groups, ones(size(groups.u)));
end
