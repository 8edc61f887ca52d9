function y = larger(a, b)
    % max, which by itself would pass over a NaN.
    y = chosen(isnan(a) | isnan(b), NaN, max(a, b));
end
