function y = order_exponentials(prefixes, x, a, b)
    % With each term times exp(a(i) + b(j)).
    y = exponential_totals(rows_at(x, prefixes.order), a, rows_at(b, prefixes.order), prefixes.reach, prefixes.groups);
end
