function y = exponentials_from(x, start, count, a, b)
    n = size(x, 1);
    y = exponential_totals(flip(x, 1), a, flip(b, 1), counts_from(n, start, 1, count), zeros(n, 1));
end
