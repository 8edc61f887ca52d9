function y = decayed_before(x, start, count, g)
    % Row i is the sum over j < start + i of g^(start + i - 1 - j) * x(j). No negative power of g is formed.
    n = size(x, 1);
    g = reshape(g, [1, size(g)]);
    y = padded(x, 1, 0) .* ones(size(g));
    for span = 2.^(0:nextpow2(n + 1) - 1)
        y = y + padded(g.^span .* along(y, 1, 1:n + 1 - span), span, 0);
    end
    beyond = max(start + (0:count - 1).' - n, 0);
    y = along(y, 1, counts_before(n, start, 1, count) + 1) .* g.^beyond;
end
