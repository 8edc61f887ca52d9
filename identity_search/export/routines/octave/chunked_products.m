function y = chunked_products(q, k, v, direction, gap, g)
    % Row i is the sum of g^(i - gap - j) * (q(i, :) * k(j, :).') * v(j, :) over j <= i - gap; mirrored for direction -1.
    if nargin < 6
        g = 1;
    end
    g = reshape(g, [1, 1, size(g)]);
    if direction < 0
        one_page = @(q, k, v, g) flip(chunked_page(flip(q, 1), flip(k, 1), flip(v, 1), gap, g), 1);
    else
        one_page = @(q, k, v, g) chunked_page(q, k, v, gap, g);
    end
    y = each_page(one_page, size(q, 1), size(v, 2), q, k, v, g);
end
