function y = chunked_page(q, k, v, gap, g)
    % Within a chunk of rows, a masked product. Earlier chunks act through the sum of their outer products of k and v.
    longest = 64;  % longer chunks gain nothing from BLAS, and waste more above the diagonal
    y = zeros(size(q, 1), size(v, 2), class(v));
    state = zeros(size(k, 2), size(v, 2), class(v));
    for first = 1:longest:size(q, 1) - gap
        rows = first:min(first + longest - 1, size(q, 1) - gap);
        at = (1:numel(rows)).';
        scores = tril((q(rows + gap, :) * k(rows, :).') .* g.^abs(at - at.'));
        finite = v(rows, :);
        spoilt = cumsum(0 * finite, 1);  % the zeros of the mask would carry a nan to earlier rows
        finite(spoilt ~= 0) = 0;
        y(rows + gap, :) = scores * finite + spoilt + g.^at .* (q(rows + gap, :) * state);
        state = g^numel(rows) * state + (g.^(numel(rows) - at) .* k(rows, :)).' * v(rows, :);
    end
end
