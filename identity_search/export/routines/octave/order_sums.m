function y = order_sums(prefixes, x)
    x = rows_at(x, prefixes.order);
    if any(prefixes.groups(:))
        totals = run_totals(x, 0, prefixes.groups);
    else
        totals = cumsum(padded(x, 1, 0), 1);
    end
    y = rows_at(totals, prefixes.reach);
end
